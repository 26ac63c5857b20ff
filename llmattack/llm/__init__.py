"""The LLM: LangChain chat models on a vLLM server or embedded, behind one interface."""
