"""The commands that span jobs: each opens its input and hands it on."""
