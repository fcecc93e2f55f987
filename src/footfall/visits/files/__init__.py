"""What a folder of logs means: which site each file is of, and which lines log one request twice."""
