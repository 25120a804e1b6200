from files import run  # noqa: F401
