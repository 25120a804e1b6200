"""``python -m diffstat``, for systems where another tool has the name."""

from diffstat.cli import main

if __name__ == "__main__":
    main()
