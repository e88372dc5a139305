ranvier_test(tools ranvier_tools)
