"""`--kb-audit`: one item for each fixture or mutant."""
