"""From rows and one rotation to trees."""
