"""The paper's tables: their cells, the saved rows, and ours beside theirs."""
