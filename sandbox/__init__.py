"""Everything that runs beside a learner's code. It never imports judge."""
