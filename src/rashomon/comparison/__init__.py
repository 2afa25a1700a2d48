"""Two seed groups side by side: their shared rows, scores, maps, annotators and the gate. No torch."""
