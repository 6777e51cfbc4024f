"""Towns, people, policies and declared features. Knows nothing of language models."""
