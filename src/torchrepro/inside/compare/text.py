"""The job's own text, as it is handed to the harness."""


def shortened(text: str) -> str:
    """Its first line, cut between words: half of a credential would no longer be recognised."""
    line = text.strip().partition("\n")[0]
    return line if len(line) <= 240 else line[:240].rpartition(" ")[0] + " ..."
