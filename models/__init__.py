"""The bundled scenarios, installed as `llmabm.models`."""
