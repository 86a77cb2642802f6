"""Local Optima Networks: mining, funnels, metrics, and the exact network of a small landscape."""
