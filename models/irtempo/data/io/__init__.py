"""Reading and writing: from files and tables to checked data, and back."""
