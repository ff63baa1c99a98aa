package kube

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"

	"sigs.k8s.io/yaml"
)

// MonitoringQueries returns every query of the shipped alert rules and dashboard.
func MonitoringQueries(root string) ([]string, error) {
	type query struct{ Expr, Query string }
	var files struct {
		Groups     []struct{ Rules []query }
		Panels     []struct{ Targets []query }
		Templating struct{ List []query }
	}
	for _, name := range []string{"alerts.yaml", "dashboard.json"} {
		text, err := os.ReadFile(filepath.Join(root, "manifests", "monitoring", name))
		if err := errors.Join(err, yaml.Unmarshal(text, &files)); err != nil {
			return nil, err
		}
	}
	var all []query
	for _, group := range files.Groups {
		all = append(all, group.Rules...)
	}
	for _, panel := range files.Panels {
		all = append(all, panel.Targets...)
	}
	var queries []string
	for _, q := range all {
		queries = append(queries, q.Expr)
	}
	for _, variable := range files.Templating.List {
		// Grafana's label_values(SELECTOR, LABEL) reads what this query does.
		if match := labelValues.FindStringSubmatch(variable.Query); match != nil {
			queries = append(queries, "count by ("+match[2]+") ("+match[1]+")")
		}
	}
	if len(files.Groups) == 0 || len(files.Panels) == 0 {
		return nil, errors.New("there are no rules, or no panels")
	}
	return queries, nil
}

var labelValues = regexp.MustCompile(`^label_values\((.*), (\w+)\)$`)
