"""The engine: no Streamlit and no SQL."""
