"use strict";

const byId = (id) => document.getElementById(id);
let latest = 0;

// As in CSV, an id with a comma goes in double quotes.
function readHistory() {
  const cells = byId("history").value.matchAll(/\s*"((?:[^"]|"")*)"\s*(?=,|$)|[^,]+/g);
  return [...cells].map((cell) => (cell[1]?.replaceAll('""', '"') ?? cell[0]).trim()).filter(Boolean);
}

function addToHistory(item) {
  const written = (id) => (/[,"]/.test(id) ? `"${id.replaceAll('"', '""')}"` : id);
  byId("history").value = [...readHistory(), item].map(written).join(", ");
  byId("ask").requestSubmit();
}

function tell(text, failed) {
  byId("message").textContent = text;
  byId("message").classList.toggle("error", failed);
  byId("list").hidden = failed;
}

function show(answer) {
  const body = byId("list").tBodies[0];
  body.replaceChildren();
  answer.items.forEach((item, place) => {
    const row = body.insertRow();
    const button = Object.assign(document.createElement("button"), { textContent: item });
    button.addEventListener("click", () => addToHistory(item));
    for (const content of [place + 1, button, answer.names?.[place] ?? "", answer.scores[place].toFixed(4)]) {
      row.insertCell().append(content);
    }
    row.cells[2].className = "name";
  });
  byId("list").classList.toggle("nameless", !answer.names);
  const notes = [
    answer.unknown.length && `Unknown, and left out: ${answer.unknown.join(", ")}.`,
    answer.popular && "The history has no known item, so these are the most popular.",
    !answer.items.length && "No item is left to recommend.",
  ];
  tell(notes.filter(Boolean).join(" "), false);
}

async function ask() {
  const turn = ++latest;
  const body = JSON.stringify({ history: readHistory(), k: byId("k").valueAsNumber });
  const answer = await fetch("recommend", { method: "POST", body })
    .then((response) => response.json())
    .catch(() => ({ error: "The server did not answer." }));
  if (turn !== latest) return;
  if (answer.error) tell(answer.error, true);
  else show(answer);
}

byId("ask").addEventListener("submit", (event) => {
  event.preventDefault();
  ask();
});

fetch("health")
  .then((response) => response.json())
  .then(({ dataset, variant, items }) => {
    byId("about").textContent = `${dataset}, ${items.toLocaleString("en")} items. Variant: ${variant}.`;
  });
ask();
