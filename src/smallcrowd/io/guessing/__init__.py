"""Whether the columns that a layout was guessed from behave as those of crowd labels do."""
