"""`python -m irtempo`, for where the `irtempo` command is not on the path."""

from irtempo.cli import main

if __name__ == "__main__":
    main()
