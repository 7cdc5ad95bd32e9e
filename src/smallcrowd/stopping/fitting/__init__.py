"""Making a rule: calibrating on held-out gold, lining up candidates, and testing them."""
