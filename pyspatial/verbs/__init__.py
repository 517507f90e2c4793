"""The verbs that span jobs: each recognises its input and hands it on."""
