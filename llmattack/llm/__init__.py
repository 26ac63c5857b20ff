"""The LLM: a chat service over two back ends, LangChain on a vLLM server and an embedded model."""
