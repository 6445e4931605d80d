"""Which of a record's text a model sees."""
