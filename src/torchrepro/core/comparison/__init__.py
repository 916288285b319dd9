"""Sets two runs of a job side by side: their values, their costs and their output."""
