package job

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"

	"golang.org/x/crypto/ssh"
	corev1 "k8s.io/api/core/v1"
	volcano "volcano.sh/apis/pkg/apis/batch/v1alpha1"
)

func keysName(job *volcano.Job) string { return job.Name + "-ssh" }

// mountKeys mounts a subdirectory of the Secret's volume, because its root is world-writable and sshd rejects keys in such a directory.
func mountKeys(job *volcano.Job, pod *corev1.Pod, directory string) {
	source := &corev1.SecretVolumeSource{SecretName: keysName(job), DefaultMode: new(int32(0o600))}
	if directory != "/root/.ssh" {
		source.DefaultMode = new(int32(0o644)) // The files belong to root, and ssh checks the mode only of files that the user owns.
	}
	for _, key := range []string{"id_rsa", "id_rsa.pub", "authorized_keys", "config"} {
		source.Items = append(source.Items, corev1.KeyToPath{Key: key, Path: ".ssh/" + key})
	}
	mount(&pod.Spec, corev1.VolumeSource{Secret: source}, corev1.VolumeMount{Name: "job-ssh", MountPath: directory, SubPath: ".ssh"})
}

// keyPair returns the keys in the plugin's arguments, or else a new pair. That is RSA, because the scripts of Volcano's users name id_rsa.
func keyPair(p plugins) (private, public []byte, err error) {
	private, public = []byte(p.privateKey), []byte(p.publicKey)
	if p.privateKey == "" {
		key, err := rsa.GenerateKey(rand.Reader, 3072)
		if err != nil {
			return nil, nil, err
		}
		private, public = pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}), nil
	}
	if !bytes.HasSuffix(private, []byte("\n")) {
		private = append(private, '\n') // OpenSSH cannot read a key without it.
	}
	if len(public) > 0 {
		return private, public, nil
	}
	signer, err := ssh.ParsePrivateKey(private)
	if err != nil {
		return nil, nil, fmt.Errorf("reading --ssh-private-key: %w", err)
	}
	return private, ssh.MarshalAuthorizedKey(signer.PublicKey()), nil
}

func newKeys(job *volcano.Job, p plugins) (*corev1.Secret, error) {
	private, public, err := keyPair(p)
	if err != nil {
		return nil, err
	}
	// The pods' host keys are not known beforehand. A pod's short name leads to its name in the Job's Service.
	config := fmt.Appendf(nil, "StrictHostKeyChecking no\nUserKnownHostsFile /dev/null\nHost %[1]s-* !*.*\n  HostName %%h.%[1]s\n", job.Name)
	return &corev1.Secret{ObjectMeta: owned(job, keysName(job)), Data: map[string][]byte{
		"id_rsa": private, "id_rsa.pub": public, "authorized_keys": public, "config": config,
	}}, nil
}
