"""What counts of attempts show: verdicts, comparisons, searches and evidence."""
