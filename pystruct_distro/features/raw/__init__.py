"""Raw text: its words and sentences as training data had them, and spans of its characters."""
