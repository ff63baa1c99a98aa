package kubectl

import (
	"fmt"
	"strings"
	"testing"

	"github.com/super-scheduling/super-scheduling/internal/kubectl/terminal"
)

func TestAWatchKeepsTheGapsOnTheScreen(t *testing.T) {
	for gaps, want := range map[int]string{1: "Domains with no gap: 49", 50: "more lines"} {
		r, page := &statusReport{Policies: []policyStatus{{Name: "web"}}}, &terminal.Page{}
		for i := range 50 {
			placed := map[bool]int{true: 1}[i < 50-gaps]
			r.Policies[0].Domains = append(r.Policies[0].Domains, newDomainCount(fmt.Sprint("zone-", i), 1, placed, placed))
		}
		r.draw(page)
		got := toHeight(r, &terminal.Page{}, page.String(), 24)
		if strings.Count(got, "\n") >= 24 || !strings.HasPrefix(got, "/web") || !strings.Contains(got, "1 missing") || !strings.Contains(got, want) {
			t.Errorf("got\n%s", got)
		}
	}
}
