# The same name as the entry point, so the plugin is registered once whether or not it is installed.
pytest_plugins = ["kernelbench_amd.plugins.entry"]
