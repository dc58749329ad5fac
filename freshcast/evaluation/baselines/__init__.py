"""Other crawlers' rules, each paced to the budget and tuned, to compare the planner with."""
