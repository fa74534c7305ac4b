from svmbench.core.rows import fastest_form as fastest_form
