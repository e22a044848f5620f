"""Tables that mix numbers and words, and how their columns become features."""
