package main

import (
	"fmt"
	"math"
	"slices"
)

// series is one measurement, taken once in each round.
type series struct {
	unit   string
	values []float64
}

func (s *series) add(value float64) { s.values = append(s.values, value) }

func (s *series) median() float64 {
	sorted := slices.Sorted(slices.Values(s.values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func (s *series) String() string {
	return fmt.Sprintf("%s %s (%s–%s)", figure(s.median()), s.unit, figure(slices.Min(s.values)), figure(slices.Max(s.values)))
}

// figure keeps three digits.
func figure(value float64) string {
	return fmt.Sprintf("%.*f", min(max(2-int(math.Floor(math.Log10(value))), 0), 4), value)
}

// row prints the ratio of two medians.
func row(work string, measured, against *series) {
	fmt.Printf("| %s | %s | %s | %s |\n", work, measured, against, figure(measured.median()/against.median()))
}
