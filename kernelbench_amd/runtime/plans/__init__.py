"""Recording a call as a plan, and running that plan again."""
