"""The thesis's three studies with people, as workbooks to fill in and read back."""
