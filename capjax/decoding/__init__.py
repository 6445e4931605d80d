"""The one beam search, and running it over records."""
