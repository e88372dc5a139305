import importlib

from ranvier._core import Error


def require(extra: str, *modules: str) -> None:
    """Import what an optional extra installs."""
    for module in modules:
        try:
            importlib.import_module(module)
        except ImportError as error:
            raise Error(f"this needs {module} ({error}); install it with: pip install 'ranvier[{extra}]'") from error
