"""The gateway as plugins see it: the implementation of core.PluginContext."""
