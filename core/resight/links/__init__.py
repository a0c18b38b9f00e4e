"""How a link finds its travel time and follows it, and how links are found."""
