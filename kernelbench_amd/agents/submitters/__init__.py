"""The submitters that come with the package. pyproject.toml names their entry points."""
