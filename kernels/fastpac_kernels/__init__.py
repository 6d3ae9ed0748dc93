"""The compiled loops behind fastpac. Private: they trust their input and may change."""
