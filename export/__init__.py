"""Templates and start-up code for exports, shipped as data."""
