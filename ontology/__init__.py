"""The place of the knowledge base and the code that runs it. No torch, no Qt."""
