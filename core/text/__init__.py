"""Working with text: tokens, literals and lines, sentences, language, and wording for people."""
