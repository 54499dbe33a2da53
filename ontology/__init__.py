"""The knowledge bases, and the code that loads, checks and runs them. No torch, no Qt.

A file becomes a `Document` (reader), a `Theory` of Horn clauses (theory) and, with the `Schema` that its
annotations give, a `KnowledgeBase` (knowledge). `check` reports on any file, and `editing` changes its rules.
"""
