"""Gaussian mixtures, decision trees and feature transforms."""
