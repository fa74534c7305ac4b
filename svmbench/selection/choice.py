from svmbench.selection.search import Candidate as Candidate
