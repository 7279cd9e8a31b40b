"""The least change to a row that gives it another decision. Start reading at `answers.py`."""
