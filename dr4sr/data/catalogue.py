"""Item names and categories by the user's ids, before they are tied to a vocabulary."""

from dataclasses import dataclass, field

from dr4sr.data.dataset import Catalogue
from dr4sr.data.sequences import Sequences
from dr4sr.data.vocabulary import Vocabulary


@dataclass(frozen=True)
class ItemFacts:
    names: dict[str, str] = field(default_factory=dict)
    categories: dict[str, list[str]] = field(default_factory=dict)

    def catalogue(self, items: Vocabulary) -> Catalogue:
        """An item without a name goes by its id."""
        ids: list[str] = items.ids.tolist()
        names = [self.names.get(item, item) for item in ids] if self.names else None
        lists = [self.categories.get(item, []) for item in ids]
        labels = sorted({label for item_labels in lists for label in item_labels})
        if not labels:
            return Catalogue(names)
        index = {label: number for number, label in enumerate(labels)}
        indices = [sorted({index[label] for label in item_labels}) for item_labels in lists]
        return Catalogue(names, Sequences.from_lists(indices), labels)

    def count_undescribed(self, items: Vocabulary) -> int:
        return sum(item not in self.names and item not in self.categories for item in items.ids)
