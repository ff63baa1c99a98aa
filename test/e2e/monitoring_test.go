package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/super-scheduling/super-scheduling/test/kube"
)

// These need promtool, which comes with Prometheus, and no cluster.

func TestAlertRules(t *testing.T) {
	(&user{T: t}).run("promtool", "test", "rules", filepath.Join(root, "manifests", "monitoring", "alerts_test.yaml"))
}

func TestDashboardQueriesParse(t *testing.T) {
	u := &user{T: t}
	queries, err := kube.MonitoringQueries(root)
	u.must(err)
	var rules []map[string]string
	for i, query := range queries {
		rules = append(rules, map[string]string{"record": fmt.Sprint("query", i), "expr": query})
	}
	list, err := json.Marshal(rules)
	path := filepath.Join(t.TempDir(), "rules.yaml")
	u.must(errors.Join(err, os.WriteFile(path, fmt.Appendf(nil, "groups: [{name: all, rules: %s}]", list), 0o600)))
	u.run("promtool", "check", "rules", path)
}
