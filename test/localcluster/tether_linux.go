package localcluster

import (
	"fmt"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// A test that panics or times out runs no clean-up. So that its processes die with it, each is
// started through a link to this program, which asks for that and then becomes the real binary.
// envtest has no option for it.

const tetherSuffix = ".tethered"

// tether returns a path that runs the binary. The links that it makes start with prefix.
func tether(binary, prefix string) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	if err := os.Symlink(binary, prefix); err != nil {
		return "", err
	}
	return prefix + tetherSuffix, os.Symlink(self, prefix+tetherSuffix)
}

func init() {
	link, tethered := strings.CutSuffix(os.Args[0], tetherSuffix)
	if !tethered {
		return
	}
	binary, err := os.Readlink(link)
	if err == nil {
		err = unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0)
	}
	if err == nil {
		err = syscall.Exec(binary, append([]string{binary}, os.Args[1:]...), os.Environ())
	}
	fmt.Fprintln(os.Stderr, "starting", link+":", err)
	os.Exit(1)
}
