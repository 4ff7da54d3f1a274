"""The algorithm, on plain arrays. Both faces schedule these functions and hold no formula of their own."""
