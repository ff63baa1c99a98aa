package nputopology

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func FuzzDeviceInfo(f *testing.F) {
	f.Add(`{"DeviceInfo": {"DeviceList": {"huawei.com/Ascend910": "Ascend910-0,Ascend910-5"}}}`)
	f.Add(`{"DeviceInfo": {"DeviceList": {"huawei.com/Ascend910": "Ascend910-9"}}}`)
	f.Add(`{"DeviceInfo": {"DeviceList": {"huawei.com/Ascend310": "Ascend310-0"}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		const name = deviceInfoPrefix + "a"
		read := func(text string) (listing, bool) {
			return readDeviceInfo(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string]string{deviceInfoKey: text}}, "huawei.com/Ascend910")
		}
		l, lists := read(text)
		if l.err != nil && (!lists || !strings.Contains(l.err.Error(), name)) {
			t.Errorf("the error %q is dropped, or does not name the ConfigMap", l.err)
		}
		if (l.err != nil || !lists) && l.chips != 0 {
			t.Errorf("%q offers the chips %s", text, l.chipList)
		}
		if saved, _ := read("\ufeff" + text + "\r\n"); l.err == nil && saved != l && !strings.HasPrefix(text, "\ufeff") {
			t.Errorf("%q reads differently with a byte-order mark and CRLF", text)
		}
	})
}
