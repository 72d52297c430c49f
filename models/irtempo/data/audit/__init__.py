"""What the data hold and what is odd in them, with one file for each kind of doubt."""
