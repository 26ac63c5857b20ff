from llmattack.cli import main

main()
