"""Encrypts values under a key for each subject. docs/encrypting.md describes what is stored."""
