"""The readings that a table could have, and the one test that chooses among them: real labels agree above chance."""
