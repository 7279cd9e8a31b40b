"""Decision trees and forests. docs/trees.md describes the methods."""
